mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws-us-gov" }
  }

  mock_data "aws_availability_zones" {
    defaults = { names = ["us-gov-west-1a", "us-gov-west-1b", "us-gov-west-1c"] }
  }

  mock_data "aws_ec2_instance_type_offerings" {
    defaults = { locations = ["us-gov-west-1c", "us-gov-west-1-local-1a", "us-gov-west-1b"] }
  }

  mock_data "aws_ec2_instance_type" {
    defaults = { supported_architectures = ["i386", "x86_64"] }
  }

  mock_data "aws_eks_addon_version" {
    defaults = { version = "v1.34.0-eksbuild.2" }
  }

  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws-us-gov:iam::123456789012:role/mock" }
  }

  mock_resource "aws_launch_template" {
    defaults = { id = "lt-0123456789abcdef0", latest_version = 1 }
  }

  mock_resource "aws_eks_cluster" {
    defaults = { certificate_authority = [{ data = "Q0E=" }] }
  }
}

variables {
  name         = "shop-3fa9c1"
  tags         = { managed-by = "fairlead", fairlead-infra = "inf_0123456789abcdef0123" }
  region       = "us-gov-west-1"
  machine_type = "t3.medium"
  node_count   = 3
}

run "refuses_a_machine_type_that_one_zone_offers" {
  command         = plan
  expect_failures = [aws_vpc.this]

  override_data {
    target = data.aws_ec2_instance_type_offerings.nodes
    values = { locations = ["us-gov-west-1a"] }
  }
}

run "makes_a_cluster_with_private_nodes" {

  assert {
    condition     = aws_subnet.private[*].availability_zone == ["us-gov-west-1b", "us-gov-west-1c"]
    error_message = "The nodes are not in the usable zones that offer their type."
  }

  assert {
    condition     = aws_eks_node_group.this.subnet_ids == toset(aws_subnet.private[*].id) && aws_route.nat.route_table_id == aws_route_table_association.private[1].route_table_id
    error_message = "The nodes are not behind the NAT gateway."
  }

  assert {
    condition     = aws_eks_cluster.this.vpc_config[0].endpoint_public_access && aws_eks_cluster.this.access_config[0].bootstrap_cluster_creator_admin_permissions
    error_message = "The gateway could not administer the cluster."
  }

  assert {
    condition     = aws_launch_template.nodes.metadata_options[0].http_tokens == "required" && aws_launch_template.nodes.metadata_options[0].http_put_response_hop_limit == 1
    error_message = "Pods could take the node's role."
  }

  assert {
    condition     = tobool(aws_launch_template.nodes.block_device_mappings[0].ebs[0].encrypted)
    error_message = "The nodes' disks are not encrypted."
  }

  assert {
    condition     = aws_launch_template.nodes.tag_specifications[0].tags["managed-by"] == "fairlead"
    error_message = "The nodes are not tagged."
  }

  assert {
    condition     = aws_iam_role_policy_attachment.cluster.policy_arn == "arn:aws-us-gov:iam::aws:policy/AmazonEKSClusterPolicy"
    error_message = "The policy is not in the region's partition."
  }

  assert {
    condition     = aws_eks_node_group.this.scaling_config[0].desired_size == 3 && aws_eks_node_group.this.ami_type == "AL2023_x86_64_STANDARD"
    error_message = "The nodes are not as specified."
  }

  assert {
    condition     = aws_eks_addon.this["kube-proxy"].addon_version == "v1.34.0-eksbuild.2" && data.aws_eks_addon_version.default["kube-proxy"].kubernetes_version == aws_eks_cluster.this.version
    error_message = "The add-ons would not follow the cluster's version."
  }

  assert {
    condition     = aws_eks_cluster.this.region == var.region && aws_vpc.this.region == var.region
    error_message = "A new region would not move the cluster."
  }

  assert {
    condition     = output.cluster_name == "shop-3fa9c1" && output.region == "us-gov-west-1" && output.certificate_authority == "Q0E="
    error_message = "The outputs do not describe the cluster."
  }
}

run "moves_to_arm_in_the_same_zones" {
  command = plan

  variables {
    machine_type = "m7g.large"
  }

  override_data {
    target = data.aws_ec2_instance_type.nodes
    values = { supported_architectures = ["arm64"] }
  }

  override_data {
    target = data.aws_ec2_instance_type_offerings.nodes
    values = { locations = ["us-gov-west-1a", "us-gov-west-1b", "us-gov-west-1c"] }
  }

  assert {
    condition     = aws_launch_template.nodes.instance_type == "m7g.large" && aws_eks_node_group.this.ami_type == "AL2023_ARM_64_STANDARD"
    error_message = "The nodes would not boot on Arm."
  }

  assert {
    condition     = aws_subnet.private[*].availability_zone == ["us-gov-west-1b", "us-gov-west-1c"]
    error_message = "The subnets would move."
  }
}
