displayName: House
playbookInput: {summary: The customer cannot decide.}
actions:
  - agent: Do you live in a house or a flat?
  - user: In a house with a garden.
playbookOutput:
  state: OK
  summary: A dog suits a house.
  parameters: {species: dog}
