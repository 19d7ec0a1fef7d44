displayName: Advice
actions:
  - user: Which pet would suit me? I can't decide.
  - playbookInvocation:
      playbook: Advice
      playbookInput: {summary: The customer cannot decide.}
      playbookOutput: {summary: A dog suits a house., parameters: {species: dog}}
  - agent: A dog would suit you. Would you like to see our dogs?
