# Added to the module for an Arm machine type. It is apart so that other clusters need no newer provider.

terraform {
  required_providers {
    google = {
      source  = "hashicorp/google"
      version = ">= 7.38, < 9.0"
    }
  }
}

# An override replaces a block whole, so this repeats the one in nodes.tf.
resource "google_container_node_pool" "zone" {
  node_config {
    machine_type    = var.machine_type
    disk_size_gb    = 50
    service_account = google_service_account.nodes.email
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]
    resource_labels = var.tags

    shielded_instance_config {
      enable_secure_boot          = true
      enable_integrity_monitoring = true
    }

    # Pods get their own identity, never the node's.
    workload_metadata_config {
      mode = "GKE_METADATA"
    }

    # GKE taints Arm nodes by default, and in a cluster with no others nothing would be scheduled.
    taint_config {
      architecture_taint_behavior = "NONE"
    }
  }
}
