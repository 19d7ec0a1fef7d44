output "url" {
  description = "The function's run.app URL, which is also the audience of a caller's ID token."
  value       = google_cloudfunctions2_function.agent.service_config[0].uri
}

output "runtime_account" {
  description = "The email of the account that calls the model and the tools."
  value       = google_service_account.runtime.email
}

output "database" {
  description = "The Firestore database that holds the sessions."
  value       = google_firestore_database.sessions.name
}

output "session_key_secret" {
  description = "The secret that holds AGENT_SESSION_KEY."
  value       = google_secret_manager_secret.session_key.secret_id
}

output "sandbox" {
  description = "With vertex_sandbox, the engine to name in the overlay as tools.code-interpreter.sandbox."
  value       = one([for engine in google_vertex_ai_reasoning_engine.sandbox : "projects/${var.project}/locations/${var.region}/reasoningEngines/${basename(engine.name)}"])
}
