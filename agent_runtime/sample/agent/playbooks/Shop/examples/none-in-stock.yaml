displayName: None in stock
actions:
  - user: Hello
  - agent: Hello! What kind of pet are you looking for?
  - user: Which birds are for sale?
  - tool: Pets
    action: searchPets
    input: {species: bird}
    output: []
  - agent: We have no birds right now. Would you like another kind of pet?
