displayName: Flat
playbookInput: {summary: The customer cannot decide.}
actions:
  - agent: Do you live in a house or a flat?
  - user: A small flat.
playbookOutput:
  state: OK
  summary: A cat suits a flat.
  parameters: {species: cat}
