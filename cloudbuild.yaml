# Lints, tests, checks the agent, deploys it and takes one turn. docs/deployment.md has the set-up.
substitutions:
  _REGION: us-central1
  _NAME: agent-runtime
  _AGENT: agent
  _OVERLAY: ""
  # The module's other variables, such as `invokers`, if this file exists.
  _VARIABLES: deployment.tfvars
  _STATE_BUCKET: ${PROJECT_ID}-terraform
  _SMOKE_TEXT: Hello

options:
  automapSubstitutions: true
  dynamicSubstitutions: true
  # The scripts read the substitutions from their environment, so none appears to be used.
  substitutionOption: ALLOW_LOOSE
  logging: CLOUD_LOGGING_ONLY

timeout: 3600s

steps:
  - id: lint
    name: python:3.13
    script: make lint check-requirements

  - id: test
    name: python:3.13
    script: make test

  - id: check
    name: python:3.13
    script: |
      #!/bin/sh
      set -eu
      .venv/bin/agent-runtime check "$_AGENT" ${_OVERLAY:+--overlay "$_OVERLAY"}
      .venv/bin/agent-runtime index "$_AGENT" ${_OVERLAY:+--overlay "$_OVERLAY"}

  - id: apply
    name: hashicorp/terraform:1.15
    script: |
      #!/bin/sh
      set -eu
      command -v python3 || apk add --no-cache python3
      export TF_IN_AUTOMATION=1 TF_INPUT=0
      printf 'terraform {\n  backend "gcs" {}\n}\n' > terraform/backend_override.tf
      terraform -chdir=terraform init -backend-config="bucket=$_STATE_BUCKET" -backend-config="prefix=$_NAME"
      set -- -var="project=$PROJECT_ID" -var="region=$_REGION" -var="name=$_NAME" \
        -var="agent_path=$PWD/$_AGENT" -var="smoke_test_account=${SERVICE_ACCOUNT_EMAIL##*/}"
      if [ -n "${_OVERLAY:-}" ]; then set -- "$@" -var="overlay_path=$PWD/$_OVERLAY"; fi
      # A misspelt name must fail, since applying without the file would revoke every grant.
      if [ -f "$_VARIABLES" ] || [ "$_VARIABLES" != deployment.tfvars ]; then set -- -var-file="$PWD/$_VARIABLES" "$@"; fi
      terraform -chdir=terraform apply -auto-approve -lock-timeout=20m "$@"
      terraform -chdir=terraform output -raw url > .function-url

  - id: smoke
    name: python:3.13
    script: .venv/bin/python scripts/smoke.py "$(cat .function-url)" "$_SMOKE_TEXT"
