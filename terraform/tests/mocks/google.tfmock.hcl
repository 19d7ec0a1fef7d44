# The provider checks the form of these values even when it is mocked.

override_resource {
  target = google_service_account.runtime
  values = {
    email  = "runtime@shop.iam.gserviceaccount.com"
    member = "serviceAccount:runtime@shop.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.build
  values = {
    name   = "projects/shop/serviceAccounts/build@shop.iam.gserviceaccount.com"
    member = "serviceAccount:build@shop.iam.gserviceaccount.com"
  }
}

mock_resource "google_secret_manager_secret_version" {
  defaults = { version = "1" }
}
