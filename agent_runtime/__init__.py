"""An open runtime for Dialogflow CX Playbook agents."""
