"""HTTP routes, and Dialogflow's wire JSON in and out."""
