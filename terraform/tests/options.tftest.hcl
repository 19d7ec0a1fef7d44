mock_provider "google" {
  source = "./tests/mocks"
}

mock_provider "time" {}

variables {
  project    = "shop"
  region     = "europe-west1"
  agent_path = "../agent_runtime/sample/agent"
}

run "each_grant_is_on_what_it_names" {
  variables {
    invokers                   = ["group:support@example.com"]
    smoke_test_account         = "ci@shop.iam.gserviceaccount.com"
    secrets                    = ["projects/1/secrets/key", "projects/1/locations/europe-west1/secrets/local"]
    secret_environment         = { AGENT_MODEL_KEY = "projects/1/secrets/model/versions/3" }
    impersonated_accounts      = ["orders@shop.iam.gserviceaccount.com"]
    cloud_run_services         = ["projects/other/locations/us-central1/services/orders"]
    first_generation_functions = ["projects/other/locations/us-central1/functions/old"]
    data_stores                = ["projects/docs/locations/global/collections/default_collection/dataStores/a", "projects/docs/locations/global/collections/default_collection/engines/b"]
    connections                = ["projects/crm/locations/us-central1/connections/c"]
    end_user_connections       = ["projects/crm/locations/us-central1/connections/c"]
    service_directory_services = ["projects/net/locations/europe-west1/namespaces/n/services/s"]
    vpc                        = { network = "private", subnetwork = "functions" }
    vertex_sandbox             = true
  }

  assert {
    condition     = google_cloud_run_v2_service_iam_binding.invokers.members == toset(["group:support@example.com", "serviceAccount:ci@shop.iam.gserviceaccount.com"])
    error_message = "Exactly the listed invokers may call."
  }

  assert {
    condition     = [for grant in google_secret_manager_secret_iam_member.tool : grant.secret_id] == ["key", "model"] && [for grant in google_secret_manager_regional_secret_iam_member.tool : "${grant.location} ${grant.secret_id}"] == ["europe-west1 local"]
    error_message = "Secrets are granted one by one."
  }

  assert {
    condition = concat(
      [for grant in google_service_account_iam_member.tool : "${grant.role} ${basename(grant.service_account_id)}"],
      [for grant in google_cloud_run_v2_service_iam_member.tool : "${grant.role} ${grant.project} ${grant.location} ${grant.name}"],
      [for grant in google_cloudfunctions_function_iam_member.tool : "${grant.role} ${grant.cloud_function}"],
      [for grant in google_service_directory_service_iam_member.tool : "${grant.role} ${basename(grant.name)}"],
      [for grant in google_project_iam_member.tool : "${grant.role} ${grant.project}"],
      ) == [
      "roles/iam.serviceAccountTokenCreator orders@shop.iam.gserviceaccount.com",
      "roles/run.invoker other us-central1 orders",
      "roles/cloudfunctions.invoker old",
      "roles/servicedirectory.viewer s",
      "roles/connectors.invoker crm",
      "roles/connectors.viewer crm",
      "roles/integrations.integrationInvoker crm",
      "roles/discoveryengine.viewer docs",
      "roles/aiplatform.user shop",
    ]
    error_message = "A tool's role is wrong, or on the wrong resource."
  }

  assert {
    condition     = length(setsubtract(["connectors", "discoveryengine", "iamcredentials", "integrations", "servicedirectory"], keys(google_project_service.api))) == 0
    error_message = "A grant also turns on its API."
  }

  assert {
    condition     = google_cloudfunctions2_function.agent.service_config[0].direct_vpc_egress == "VPC_EGRESS_PRIVATE_RANGES_ONLY" && google_cloudfunctions2_function.agent.service_config[0].direct_vpc_network_interface[0].subnetwork == "functions"
    error_message = "Only private ranges go through the VPC."
  }

  assert {
    condition     = startswith(output.sandbox, "projects/shop/locations/europe-west1/reasoningEngines/")
    error_message = "The sandbox's engine must be named in full."
  }
}

run "another_model_needs_no_vertex_role" {
  command   = plan
  state_key = "other"

  variables {
    model                      = "openai:qwen3"
    environment                = { AGENT_MODEL_URL = "https://models.example.com/v1" }
    vpc                        = { connector = "egress", all_traffic = true }
    delete_sessions_on_destroy = true
  }

  assert {
    condition     = length(google_project_iam_member.runtime_model) == 0 && !contains(keys(google_project_service.api), "aiplatform")
    error_message = "Vertex AI is not used."
  }

  assert {
    condition     = google_cloudfunctions2_function.agent.service_config[0].vpc_connector_egress_settings == "ALL_TRAFFIC"
    error_message = "All traffic was to use the connector."
  }

  assert {
    condition     = google_firestore_database.sessions.deletion_policy == "DELETE" && google_firestore_database.sessions.delete_protection_state == "DELETE_PROTECTION_DISABLED"
    error_message = "Sessions can be deleted on purpose."
  }
}

run "it_cannot_be_made_public" {
  command = plan

  variables {
    invokers = ["allUsers"]
  }

  expect_failures = [var.invokers]
}

run "it_cannot_be_opened_to_every_google_account" {
  command = plan

  variables {
    invokers = ["allAuthenticatedUsers"]
  }

  expect_failures = [var.invokers]
}

run "it_cannot_be_pointed_at_another_database" {
  command = plan

  variables {
    environment = { AGENT_FIRESTORE_DATABASE = "(default)" }
  }

  expect_failures = [var.environment]
}

run "mistakes_are_refused_before_anything_is_made" {
  command = plan

  variables {
    model                      = "local"
    cloud_run_services         = ["projects/PROJECT/locations/REGION/services/orders"]
    service_directory_services = ["projects/net/locations/europe-west1/namespaces/n/services/s"]
  }

  expect_failures = [var.model, var.cloud_run_services, var.service_directory_services]
}
