mock_provider "google" {
  source = "./tests/mocks"
}

mock_provider "time" {}

variables {
  project    = "shop"
  region     = "europe-west1"
  agent_path = "../agent_runtime/sample/agent"
}

run "it_is_private" {
  assert {
    condition     = google_cloud_run_v2_service_iam_binding.invokers.role == "roles/run.invoker" && length(google_cloud_run_v2_service_iam_binding.invokers.members) == 0
    error_message = "Nobody may call the function until invokers are listed."
  }

  assert {
    condition     = google_storage_bucket.source.public_access_prevention == "enforced"
    error_message = "The source, which holds the agent, must never be public."
  }
}

run "it_serves_many_turns_at_once" {
  assert {
    condition = alltrue([for service in google_cloudfunctions2_function.agent.service_config :
      service.environment_variables.FUNCTION_USE_ASGI == "true" && service.available_cpu == "1" && service.max_instance_request_concurrency == 80
    ])
    error_message = "The function needs ASGI, a whole CPU and concurrency."
  }

  assert {
    condition = alltrue([for service in google_cloudfunctions2_function.agent.service_config :
      service.timeout_seconds >= tonumber(service.environment_variables.AGENT_TURN_TIMEOUT) + 20
    ])
    error_message = "A turn that meets its deadline must still have time to save."
  }
}

run "each_account_has_only_its_own_roles" {
  assert {
    condition = { for grant in [
      google_project_iam_member.runtime_sessions,
      google_secret_manager_secret_iam_member.runtime_session_key,
      google_project_iam_member.build_logs,
      google_project_iam_member.build_source,
      google_artifact_registry_repository_iam_member.build_images,
      ] : grant.role => grant.member } == {
      "roles/datastore.user"               = google_service_account.runtime.member
      "roles/secretmanager.secretAccessor" = google_service_account.runtime.member
      "roles/logging.logWriter"            = google_service_account.build.member
      "roles/storage.objectViewer"         = google_service_account.build.member
      "roles/artifactregistry.writer"      = google_service_account.build.member
    }
    error_message = "A role went to the wrong account."
  }

  assert {
    condition     = google_project_iam_custom_role.model_caller[0].permissions == toset(["aiplatform.endpoints.predict"]) && length(google_project_iam_member.tool) == 0
    error_message = "The runtime may call models, and no more."
  }

  assert {
    condition     = google_cloudfunctions2_function.agent.service_config[0].service_account_email == google_service_account.runtime.email && google_cloudfunctions2_function.agent.build_config[0].service_account == google_service_account.build.name
    error_message = "The function must not fall back to the project's default accounts."
  }
}

run "sessions_expire_and_are_not_indexed" {
  assert {
    condition     = { for name, field in google_firestore_field.session : name => length(field.ttl_config) } == { expires_at = 1, state = 0 }
    error_message = "expires_at, and no other field, sets the TTL."
  }

  assert {
    condition     = alltrue([for field in google_firestore_field.session : length(field.index_config[0].indexes) == 0])
    error_message = "Both fields must be exempt from indexing."
  }
}

run "a_destroy_keeps_the_sessions_and_their_key" {
  assert {
    condition = alltrue([for kept in [
      google_firestore_database.sessions,
      google_firestore_field.session["expires_at"],
      google_secret_manager_secret.session_key,
      google_secret_manager_secret_version.session_key,
    ] : kept.deletion_policy == "ABANDON"]) && google_firestore_database.sessions.delete_protection_state == "DELETE_PROTECTION_ENABLED"
    error_message = "A destroy must leave the database, its TTL and the key."
  }
}

run "the_session_key_is_not_in_the_state" {
  assert {
    condition     = google_secret_manager_secret_version.session_key.secret_data == null && google_secret_manager_secret_version.session_key.secret_data_wo == null
    error_message = "The key must be write-only."
  }

  assert {
    condition     = [for secret in google_cloudfunctions2_function.agent.service_config[0].secret_environment_variables : "${secret.key} ${secret.version}"] == ["AGENT_SESSION_KEY 1"]
    error_message = "The function must mount one fixed version of the key."
  }
}

run "errors_and_latency_raise_alerts" {
  variables {
    alert_emails = ["ops@example.com"]
  }

  assert {
    condition = keys(google_monitoring_alert_policy.alert) == ["errors", "latency"] && alltrue([for alert in google_monitoring_alert_policy.alert :
      length(alert.notification_channels) == 1 && strcontains(alert.conditions[0].condition_threshold[0].filter, "service_name = \"agent-runtime\"")
    ])
    error_message = "Both alerts must watch this function, and reach the address."
  }
}

run "a_second_deployment_shares_no_sessions" {
  state_key = "second"

  variables {
    name = "second"
  }

  assert {
    condition     = output.database != run.it_is_private.database && output.session_key_secret != run.it_is_private.session_key_secret
    error_message = "Each deployment needs its own database and key."
  }

  assert {
    condition     = google_cloudfunctions2_function.agent.service_config[0].environment_variables.AGENT_FIRESTORE_DATABASE == output.database
    error_message = "The function must use its own database."
  }

  assert {
    condition     = google_project_iam_member.runtime_sessions.condition[0].expression == "resource.name == \"projects/shop/databases/second\""
    error_message = "Its account must reach no other database."
  }
}
