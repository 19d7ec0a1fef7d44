# The function, and the APIs that it needs.

locals {
  apis = compact([
    "artifactregistry",
    "cloudbuild",
    "cloudfunctions",
    "cloudresourcemanager",
    "firestore",
    "iam",
    "logging",
    "monitoring",
    "run",
    "secretmanager",
    "storage",
    local.uses_vertex || var.vertex_sandbox ? "aiplatform" : "",
    length(var.connections) > 0 ? "connectors" : "",
    length(var.data_stores) > 0 ? "discoveryengine" : "",
    length(var.end_user_connections) > 0 ? "integrations" : "",
    length(var.impersonated_accounts) > 0 ? "iamcredentials" : "",
    length(var.service_directory_services) > 0 ? "servicedirectory" : "",
    local.direct_vpc ? "compute" : "",
    local.vpc_connector != null ? "vpcaccess" : "",
  ])

  uses_vertex   = startswith(var.model, "vertex") || var.vertex_embeddings
  vpc_connector = try(var.vpc.connector, null)
  direct_vpc    = var.vpc != null && local.vpc_connector == null
  vpc_egress    = try(var.vpc.all_traffic, false) ? "ALL_TRAFFIC" : "PRIVATE_RANGES_ONLY"

  settings = {
    AGENT_PATH               = data.external.source.result.agent
    AGENT_OVERLAY            = data.external.source.result.overlay
    AGENT_MODEL              = var.model
    AGENT_STORE              = "firestore"
    AGENT_FIRESTORE_DATABASE = var.name
    AGENT_TURN_TIMEOUT       = tostring(var.turn_timeout)
    GOOGLE_CLOUD_PROJECT     = var.project
    GOOGLE_CLOUD_LOCATION    = var.model_location
    FUNCTION_USE_ASGI        = "true"
    # When on, the framework swaps stdout for each request, which concurrent turns would undo for each other.
    LOG_EXECUTION_ID = "false"
  }
  # Spelled out, since validating `environment` against `settings` would be a cycle.
  own_variables = [
    "AGENT_FIRESTORE_DATABASE", "AGENT_MODEL", "AGENT_OVERLAY", "AGENT_PATH", "AGENT_SESSION_KEY", "AGENT_STORE",
    "AGENT_TURN_TIMEOUT", "FUNCTION_USE_ASGI", "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_PROJECT", "LOG_EXECUTION_ID",
  ]
}

resource "google_project_service" "api" {
  for_each = toset(local.apis)

  project = var.project
  service = "${each.key}.googleapis.com"
  # Other deployments may use it.
  disable_on_destroy = false
}

resource "google_cloudfunctions2_function" "agent" {
  project     = var.project
  location    = var.region
  name        = var.name
  description = "A Dialogflow CX agent on agent-runtime"
  labels      = var.labels

  build_config {
    runtime           = "python313"
    entry_point       = "handle_request"
    service_account   = google_service_account.build.name
    docker_repository = google_artifact_registry_repository.images.id

    source {
      storage_source {
        bucket = google_storage_bucket.source.name
        object = google_storage_bucket_object.source.name
      }
    }
  }

  service_config {
    service_account_email            = google_service_account.runtime.email
    available_cpu                    = tostring(var.cpu)
    available_memory                 = var.memory
    max_instance_request_concurrency = var.concurrency
    min_instance_count               = var.min_instances
    max_instance_count               = var.max_instances
    timeout_seconds                  = ceil(var.turn_timeout) + 25
    ingress_settings                 = var.ingress
    environment_variables            = merge(var.environment, { for name, value in local.settings : name => value if value != "" })

    secret_environment_variables {
      key        = "AGENT_SESSION_KEY"
      project_id = var.project
      secret     = google_secret_manager_secret.session_key.secret_id
      # Never `latest`: all of a revision's instances must hold the same keys.
      version = coalesce(var.session_key_version, google_secret_manager_secret_version.session_key.version)
    }

    dynamic "secret_environment_variables" {
      for_each = var.secret_environment
      iterator = secret

      content {
        key        = secret.key
        project_id = split("/", secret.value)[1]
        secret     = split("/", secret.value)[3]
        version    = split("/", secret.value)[5]
      }
    }

    vpc_connector                 = local.vpc_connector
    vpc_connector_egress_settings = local.vpc_connector != null ? local.vpc_egress : null
    direct_vpc_egress             = local.direct_vpc ? "VPC_EGRESS_${local.vpc_egress}" : null

    dynamic "direct_vpc_network_interface" {
      for_each = local.direct_vpc ? [var.vpc] : []
      iterator = vpc

      content {
        network    = vpc.value.network
        subnetwork = vpc.value.subnetwork
        tags       = vpc.value.tags
      }
    }
  }

  depends_on = [google_project_service.api, time_sleep.grants]
}

# A binding, not members: an invoker that was added by hand is removed.
resource "google_cloud_run_v2_service_iam_binding" "invokers" {
  project  = var.project
  location = var.region
  name     = google_cloudfunctions2_function.agent.name
  role     = "roles/run.invoker"
  members  = setunion(var.invokers, formatlist("serviceAccount:%s", compact([var.smoke_test_account])))

  lifecycle {
    replace_triggered_by = [google_cloudfunctions2_function.agent.id]
  }
}

resource "google_vertex_ai_reasoning_engine" "sandbox" {
  count = var.vertex_sandbox ? 1 : 0

  project      = var.project
  region       = var.region
  display_name = "${var.name} Code Interpreter"
  # Along with the sandboxes made under it.
  deletion_policy = "FORCE"

  depends_on = [google_project_service.api]
}
