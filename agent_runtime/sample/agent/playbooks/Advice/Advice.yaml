displayName: Advice
playbookType: TASK
goal: Help a customer who cannot decide which kind of pet to get.
instructions: |
  - Ask whether they live in a house or a flat.
  - Then finish, with the species dog for a house and cat for a flat.
outputParameterDefinitions:
  - name: species
    description: The kind of pet that suits the customer.
    type: STRING
