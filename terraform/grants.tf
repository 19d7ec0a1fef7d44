# What the agent's tools may reach. Each role is on the one resource, where the provider can put it there.

locals {
  environment_secrets = toset([for version in var.secret_environment : split("/versions/", version)[0]])
  regional_secrets    = toset([for name in var.secrets : name if split("/", name)[2] == "locations"])

  resources_by_project_role = {
    "roles/aiplatform.user"                 = var.vertex_sandbox ? ["projects/${var.project}"] : []
    "roles/connectors.invoker"              = var.connections
    "roles/connectors.viewer"               = var.connections
    "roles/discoveryengine.viewer"          = var.data_stores
    "roles/integrations.integrationInvoker" = var.end_user_connections
  }
  project_roles = toset(flatten([
    for role, names in local.resources_by_project_role : [for name in names : "${split("/", name)[1]} ${role}"]
  ]))
}

resource "google_secret_manager_secret_iam_member" "tool" {
  for_each = setunion(setsubtract(var.secrets, local.regional_secrets), local.environment_secrets)

  project   = split("/", each.key)[1]
  secret_id = split("/", each.key)[3]
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.runtime.member
}

resource "google_secret_manager_regional_secret_iam_member" "tool" {
  for_each = local.regional_secrets

  project   = split("/", each.key)[1]
  location  = split("/", each.key)[3]
  secret_id = split("/", each.key)[5]
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.runtime.member
}

resource "google_service_account_iam_member" "tool" {
  for_each = var.impersonated_accounts

  service_account_id = "projects/-/serviceAccounts/${each.key}"
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = google_service_account.runtime.member
}

resource "google_cloud_run_v2_service_iam_member" "tool" {
  for_each = var.cloud_run_services

  project  = split("/", each.key)[1]
  location = split("/", each.key)[3]
  name     = split("/", each.key)[5]
  role     = "roles/run.invoker"
  member   = google_service_account.runtime.member
}

resource "google_cloudfunctions_function_iam_member" "tool" {
  for_each = var.first_generation_functions

  project        = split("/", each.key)[1]
  region         = split("/", each.key)[3]
  cloud_function = split("/", each.key)[5]
  role           = "roles/cloudfunctions.invoker"
  member         = google_service_account.runtime.member
}

resource "google_service_directory_service_iam_member" "tool" {
  for_each = var.service_directory_services

  name   = each.key
  role   = "roles/servicedirectory.viewer"
  member = google_service_account.runtime.member

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "tool" {
  for_each = local.project_roles

  project = split(" ", each.key)[0]
  role    = split(" ", each.key)[1]
  member  = google_service_account.runtime.member
}
