locals {
  this_service = join(" AND ", [
    "resource.type = \"cloud_run_revision\"",
    "resource.labels.service_name = \"${google_cloudfunctions2_function.agent.name}\"",
    "resource.labels.location = \"${var.region}\"",
  ])

  alerts = {
    # The log is counted, not 5xx responses: a missing role or a refused model call is answered with a 400.
    errors = {
      title     = "more than ${var.alert_errors} errors in five minutes"
      metric    = "metric.type = \"logging.googleapis.com/log_entry_count\" AND metric.labels.severity = one_of(\"ERROR\", \"CRITICAL\")"
      aligner   = "ALIGN_SUM"
      reducer   = "REDUCE_SUM"
      threshold = var.alert_errors
      duration  = "0s"
      advice    = "Read the log with `severity>=ERROR`. A failed turn's `error` names the cause."
    }
    latency = {
      title     = "the 95th percentile is above ${var.alert_latency} s"
      metric    = "metric.type = \"run.googleapis.com/request_latencies\""
      aligner   = "ALIGN_DELTA"
      reducer   = "REDUCE_PERCENTILE_95"
      threshold = var.alert_latency * 1000
      duration  = "600s"
      advice    = "Read the log with `jsonPayload.latencyMs>${var.alert_latency * 1000}`. A turn's `steps` show which model or tool call was slow."
    }
  }
}

resource "google_monitoring_notification_channel" "email" {
  for_each = var.alert_emails

  project      = var.project
  display_name = "${var.name}: ${each.key}"
  type         = "email"
  labels       = { email_address = each.key }

  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "alert" {
  for_each = local.alerts

  project               = var.project
  display_name          = "${var.name}: ${each.key}"
  combiner              = "OR"
  user_labels           = var.labels
  notification_channels = concat(var.notification_channels, values(google_monitoring_notification_channel.email)[*].name)

  conditions {
    display_name = each.value.title

    condition_threshold {
      filter          = "${local.this_service} AND ${each.value.metric}"
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.threshold
      duration        = each.value.duration

      aggregations {
        alignment_period     = "300s"
        per_series_aligner   = each.value.aligner
        cross_series_reducer = each.value.reducer
      }
    }
  }

  # A quiet function sends no data, which would keep an alert open for a week.
  alert_strategy {
    auto_close = "1800s"
  }

  documentation {
    content   = each.value.advice
    mime_type = "text/markdown"
  }
}
