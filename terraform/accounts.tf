# One account builds the function and another runs it. Neither has the other's rights.

resource "google_service_account" "runtime" {
  project      = var.project
  account_id   = "${var.name}-run"
  display_name = "Runs ${var.name}"

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "runtime_sessions" {
  project = var.project
  role    = "roles/datastore.user"
  member  = google_service_account.runtime.member

  condition {
    title      = "Only the database of ${var.name}"
    expression = "resource.name == \"projects/${var.project}/databases/${google_firestore_database.sessions.name}\""
  }
}

resource "google_secret_manager_secret_iam_member" "runtime_session_key" {
  project   = var.project
  secret_id = google_secret_manager_secret.session_key.secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.runtime.member
}

# roles/aiplatform.user could also train, deploy and delete models.
resource "google_project_iam_custom_role" "model_caller" {
  count = local.uses_vertex ? 1 : 0

  project     = var.project
  role_id     = "${replace(var.name, "-", "_")}_model_caller"
  title       = "Model caller for ${var.name}"
  permissions = ["aiplatform.endpoints.predict"]

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "runtime_model" {
  count = local.uses_vertex ? 1 : 0

  project = var.project
  role    = google_project_iam_custom_role.model_caller[0].name
  member  = google_service_account.runtime.member
}

resource "google_service_account" "build" {
  project      = var.project
  account_id   = "${var.name}-build"
  display_name = "Builds ${var.name}"

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "build_logs" {
  project = var.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.build.member
}

# Google copies the source into buckets that it makes during the first deployment, so they cannot be named here.
resource "google_project_iam_member" "build_source" {
  project = var.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.build.member

  condition {
    title = "Only the source of functions"
    expression = join(" || ", formatlist(
      "resource.name.startsWith(\"projects/_/buckets/%s\")",
      ["gcf-v2-sources-", "gcf-v2-uploads-", google_storage_bucket.source.name],
    ))
  }
}

resource "google_artifact_registry_repository_iam_member" "build_images" {
  project    = var.project
  location   = var.region
  repository = google_artifact_registry_repository.images.repository_id
  role       = "roles/artifactregistry.writer"
  member     = google_service_account.build.member
}

# A new grant takes about a minute to hold, and a build or an instance that starts sooner fails.
resource "time_sleep" "grants" {
  create_duration = "60s"
  triggers = {
    accounts = "${google_service_account.build.unique_id} ${google_service_account.runtime.unique_id}"
    secrets  = join(" ", local.environment_secrets)
  }

  depends_on = [
    google_artifact_registry_repository_iam_member.build_images,
    google_project_iam_member.build_logs,
    google_project_iam_member.build_source,
    google_project_iam_member.runtime_model,
    google_project_iam_member.runtime_sessions,
    google_secret_manager_secret_iam_member.runtime_session_key,
    google_secret_manager_secret_iam_member.tool,
  ]
}
