# What is built: the runtime and the agent, and nothing else.

locals {
  overlay_tools = var.overlay_path == null ? {} : try(yamldecode(trimprefix(file(var.overlay_path), "\ufeff")).tools, {})
}

# The archive provider cannot join two folders that hold binary files, as an agent's zip or its PDFs are.
data "external" "source" {
  program = ["python3", "${path.module}/package.py"]
  query = {
    agent     = var.agent_path
    overlay   = var.overlay_path == null ? "" : var.overlay_path
    documents = jsonencode(try(flatten([for tool in local.overlay_tools : try(tool.documents, [])]), []))
    folder    = "${path.root}/.terraform/agent-runtime"
  }
}

resource "google_storage_bucket" "source" {
  project                     = var.project
  location                    = var.region
  name                        = "${var.name}-source-${substr(sha256(var.project), 0, 12)}"
  labels                      = var.labels
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_object" "source" {
  bucket = google_storage_bucket.source.name
  # Named by its hash, so that the function is built again exactly when its source changes.
  name   = basename(data.external.source.result.archive)
  source = data.external.source.result.archive

  lifecycle {
    create_before_destroy = true
  }
}

# Its own repository, so that the build account can write no other function's image.
resource "google_artifact_registry_repository" "images" {
  project       = var.project
  location      = var.region
  repository_id = var.name
  format        = "DOCKER"
  labels        = var.labels

  cleanup_policies {
    id     = "delete-old"
    action = "DELETE"

    condition {
      older_than = "2592000s"
    }
  }

  cleanup_policies {
    id     = "keep-newest"
    action = "KEEP"

    most_recent_versions {
      keep_count = 5
    }
  }

  depends_on = [google_project_service.api]
}
