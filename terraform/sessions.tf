# A database and a key for this deployment alone. A destroy leaves both, unless it is told otherwise.

locals {
  on_destroy = var.delete_sessions_on_destroy ? "DELETE" : "ABANDON"
}

resource "google_firestore_database" "sessions" {
  project                 = var.project
  name                    = var.name
  location_id             = coalesce(var.firestore_location, var.region)
  type                    = "FIRESTORE_NATIVE"
  delete_protection_state = var.delete_sessions_on_destroy ? "DELETE_PROTECTION_DISABLED" : "DELETE_PROTECTION_ENABLED"
  deletion_policy         = local.on_destroy

  depends_on = [google_project_service.api]
}

# Nothing queries a session, and an indexed timestamp would cap the collection at 500 writes a second.
resource "google_firestore_field" "session" {
  for_each = toset(["state", "expires_at"])

  project    = var.project
  database   = google_firestore_database.sessions.name
  collection = "agent_runtime_sessions"
  field      = each.key
  # Sessions that outlive a destroy must still expire.
  deletion_policy = local.on_destroy

  index_config {}

  dynamic "ttl_config" {
    for_each = each.key == "expires_at" ? [true] : []
    content {}
  }
}

ephemeral "random_password" "session_key" {
  length  = 64
  special = false
}

resource "google_secret_manager_secret" "session_key" {
  project         = var.project
  secret_id       = "${var.name}-session-key"
  labels          = var.labels
  deletion_policy = local.on_destroy

  replication {
    user_managed {
      replicas {
        location = var.region
      }
    }
  }

  depends_on = [google_project_service.api]
}

# Written once, and held in neither the plan nor the state.
resource "google_secret_manager_secret_version" "session_key" {
  secret                 = google_secret_manager_secret.session_key.id
  secret_data_wo         = ephemeral.random_password.session_key.result
  secret_data_wo_version = 1
  deletion_policy        = local.on_destroy
}
