variable "project" {
  description = "The id of the project to deploy into."
  type        = string
}

variable "region" {
  description = "Where the function runs, such as europe-west1."
  type        = string
}

variable "agent_path" {
  description = "The agent's folder or zip."
  type        = string
}

variable "overlay_path" {
  description = "An overlay to use in place of the agent's runtime.yaml."
  type        = string
  default     = null
}

variable "name" {
  description = "Names the function and all that it owns. Give each deployment in a project its own."
  type        = string
  default     = "agent-runtime"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,22}[a-z0-9]$", var.name))
    error_message = "Use 4 to 24 lower-case letters, digits and hyphens, starting with a letter and not ending with a hyphen."
  }
}

variable "labels" {
  description = "Labels for the resources that take them."
  type        = map(string)
  default     = {}
}

# Who may call it

variable "invokers" {
  description = "Who may call the function, such as serviceAccount:app@PROJECT.iam.gserviceaccount.com."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.invokers : can(regex("^(user|group|serviceAccount|domain|principal|principalSet):.+", member))])
    error_message = "Start each invoker with user:, group:, serviceAccount:, domain:, principal: or principalSet:. The function cannot be public, since a caller may continue any session."
  }
}

variable "smoke_test_account" {
  description = "The email of the pipeline's service account, which becomes an invoker too. cloudbuild.yaml sets it."
  type        = string
  default     = null
}

variable "ingress" {
  description = "Which networks reach the function. A caller must be an invoker in any case."
  type        = string
  default     = "ALLOW_ALL"

  validation {
    condition     = contains(["ALLOW_ALL", "ALLOW_INTERNAL_ONLY", "ALLOW_INTERNAL_AND_GCLB"], var.ingress)
    error_message = "Use ALLOW_ALL, ALLOW_INTERNAL_ONLY or ALLOW_INTERNAL_AND_GCLB."
  }
}

# How it runs

variable "model" {
  description = "AGENT_MODEL: vertex[:ID], or openai:ID with AGENT_MODEL_URL in `environment`."
  type        = string
  default     = "vertex"

  validation {
    condition     = can(regex("^vertex(:.+)?$", var.model)) || (can(regex("^openai:.+$", var.model)) && contains(keys(var.environment), "AGENT_MODEL_URL"))
    error_message = "Use vertex, vertex:ID, or openai:ID with AGENT_MODEL_URL in `environment`. The embedded model is not deployed."
  }
}

variable "model_location" {
  description = "Where Gemini runs: global, us, eu or a region."
  type        = string
  default     = "global"
}

variable "turn_timeout" {
  description = "Seconds for a whole turn. The function's own timeout is 25 more, to save the session."
  type        = number
  default     = 55

  validation {
    condition     = var.turn_timeout > 0 && var.turn_timeout <= 3575
    error_message = "Use more than 0 seconds and at most 3575."
  }
}

variable "cpu" {
  description = "CPUs for each instance. The runtime is one event loop, so more instances help where more CPUs do not."
  type        = number
  default     = 1

  validation {
    condition     = var.cpu >= 1 || var.concurrency == 1
    error_message = "Cloud Run needs at least 1 CPU to serve more than one request at a time."
  }
}

variable "memory" {
  description = "Memory for each instance."
  type        = string
  default     = "1Gi"
}

variable "concurrency" {
  description = "Turns that an instance takes at once. A turn mostly waits for the model."
  type        = number
  default     = 80
}

variable "min_instances" {
  description = "Instances kept warm, and paid for while idle."
  type        = number
  default     = 0
}

variable "max_instances" {
  description = "The most instances that may run."
  type        = number
  default     = 20
}

variable "environment" {
  description = "Further environment variables, such as OTEL_EXPORTER_OTLP_ENDPOINT. They are stored in the state."
  type        = map(string)
  default     = {}

  validation {
    condition     = length(setintersection(keys(var.environment), local.own_variables)) == 0
    error_message = "The module sets ${join(", ", setintersection(keys(var.environment), local.own_variables))}. Use its own variable for that."
  }
}

variable "secret_environment" {
  description = "Environment variables read from Secret Manager, such as { AGENT_MODEL_KEY = \"projects/P/secrets/S/versions/1\" }."
  type        = map(string)
  default     = {}

  validation {
    condition     = alltrue([for version in var.secret_environment : can(regex("^projects/[^/]+/secrets/[^/]+/versions/[^/]+$", version))])
    error_message = "Give each as projects/P/secrets/S/versions/V."
  }

  validation {
    condition     = length(setintersection(keys(var.secret_environment), local.own_variables)) == 0
    error_message = "The module sets ${join(", ", setintersection(keys(var.secret_environment), local.own_variables))}. Use its own variable for that."
  }
}

# Sessions

variable "firestore_location" {
  description = "Where sessions are stored, if not in `region`."
  type        = string
  default     = null
}

variable "session_key_version" {
  description = "A version of the session key's secret that you added, to use in place of the generated one."
  type        = string
  default     = null
}

variable "delete_sessions_on_destroy" {
  description = "Lets a destroy delete the database and the session key. Apply it first."
  type        = bool
  default     = false
}

# What the agent's tools may reach. `agent-runtime check` prints the values that an agent needs.

variable "secrets" {
  description = "Secrets that tools read: projects/P[/locations/L]/secrets/S."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.secrets : can(regex("^projects/[^/]+(/locations/[^/]+)?/secrets/[^/]+$", name))])
    error_message = "Give each as projects/P/secrets/S or projects/P/locations/L/secrets/S, without a version."
  }
}

variable "impersonated_accounts" {
  description = "The emails of service accounts that tools act as."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for email in var.impersonated_accounts : can(regex("^[^@:/]+@.+\\.gserviceaccount\\.com$", email))])
    error_message = "Give each as NAME@PROJECT.iam.gserviceaccount.com."
  }
}

variable "cloud_run_services" {
  description = "Cloud Run services and functions that tools call with an ID token: projects/P/locations/L/services/S."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.cloud_run_services : can(regex("^projects/[a-z0-9.:-]+/locations/[a-z0-9-]+/services/[a-z0-9-]+$", name))])
    error_message = "Give each as projects/P/locations/L/services/S. Fill in what `agent-runtime check` printed in capitals."
  }
}

variable "first_generation_functions" {
  description = "Cloud Functions (1st gen) that tools call with an ID token: projects/P/locations/L/functions/F."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.first_generation_functions : can(regex("^projects/[^/]+/locations/[^/]+/functions/[^/]+$", name))])
    error_message = "Give each as projects/P/locations/L/functions/F."
  }
}

variable "data_stores" {
  description = "Vertex AI Search data stores and engines that tools search, by full name. The role covers each one's project."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.data_stores : can(regex("^projects/[^/]+/locations/[^/]+/(collections/[^/]+/)?(dataStores|engines)/[^/]+$", name))])
    error_message = "Give each as projects/P/locations/L/collections/C/dataStores/D, or .../engines/E."
  }
}

variable "connections" {
  description = "Integration Connectors connections that tools use, by full name. The roles cover each one's project."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.connections : can(regex("^projects/[^/]+/locations/[^/]+/connections/[^/]+$", name))])
    error_message = "Give each as projects/P/locations/L/connections/C."
  }
}

variable "end_user_connections" {
  description = "Those of `connections` that are called with the end user's credentials, through Application Integration."
  type        = set(string)
  default     = []

  validation {
    condition     = length(setsubtract(var.end_user_connections, var.connections)) == 0
    error_message = "List each of these in `connections` too."
  }
}

variable "service_directory_services" {
  description = "Service Directory services that tools resolve: projects/P/locations/L/namespaces/N/services/S."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for name in var.service_directory_services : can(regex("^projects/[^/]+/locations/[^/]+/namespaces/[^/]+/services/[^/]+$", name))])
    error_message = "Give each as projects/P/locations/L/namespaces/N/services/S."
  }

  validation {
    condition     = length(var.service_directory_services) == 0 || var.vpc != null
    error_message = "Service Directory gives an address, not a route. Set `vpc` too."
  }
}

variable "vpc" {
  description = "Egress into a VPC: { network, subnetwork } for direct egress (a /26 or larger), or { connector }."
  type = object({
    network     = optional(string)
    subnetwork  = optional(string)
    tags        = optional(list(string))
    connector   = optional(string)
    all_traffic = optional(bool, false)
  })
  default = null

  validation {
    condition     = var.vpc == null ? true : (var.vpc.connector == null) != (var.vpc.network == null && var.vpc.subnetwork == null)
    error_message = "Give a network and subnetwork, or a connector, but not both."
  }
}

variable "vertex_sandbox" {
  description = "Lets the Code Interpreter use Vertex AI's managed sandbox, and makes an engine for it: see the output `sandbox`."
  type        = bool
  default     = false
}

variable "vertex_embeddings" {
  description = "Lets an agent whose model is not on Vertex AI rank its examples with Vertex AI's embeddings."
  type        = bool
  default     = false
}

# Alerts

variable "alert_emails" {
  description = "Addresses that alerts are sent to."
  type        = set(string)
  default     = []
}

variable "notification_channels" {
  description = "Existing Cloud Monitoring channels that alerts are sent to: projects/P/notificationChannels/ID."
  type        = list(string)
  default     = []
}

variable "alert_errors" {
  description = "An alert opens when more errors than this are logged in five minutes."
  type        = number
  default     = 2
}

variable "alert_latency" {
  description = "An alert opens when the 95th percentile of requests stays above this many seconds for ten minutes."
  type        = number
  default     = 20
}
