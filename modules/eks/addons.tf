locals {
  addons = toset(["coredns", "kube-proxy", "vpc-cni"])
}

# EKS installs these three unmanaged, and never upgrades them. As add-ons they follow the cluster's version.
data "aws_eks_addon_version" "default" {
  for_each = local.addons

  addon_name         = each.key
  kubernetes_version = aws_eks_cluster.this.version
}

resource "aws_eks_addon" "this" {
  for_each = local.addons

  region        = var.region
  cluster_name  = aws_eks_cluster.this.name
  addon_name    = each.key
  addon_version = data.aws_eks_addon_version.default[each.key].version

  # Takes over the unmanaged one, and from then on keeps what an administrator changes in it.
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"

  # In a destroy the nodes need their network until they have gone.
  preserve = true

  # CoreDNS does not become active without a node.
  depends_on = [aws_eks_node_group.this]
}
