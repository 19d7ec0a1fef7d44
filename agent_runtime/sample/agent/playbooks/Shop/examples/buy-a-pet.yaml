displayName: Buy a pet
actions:
  - user: Do you have any rabbits?
  - tool: Pets
    action: searchPets
    input: {species: rabbit}
    output: [{id: 15, name: Hazel, species: rabbit, price: 70}]
  - agent: We have Hazel, a rabbit, for 70 euros.
  - user: I'll take Hazel. My name is Sam.
  - tool: Pets
    action: placeOrder
    input: {requestBody: {petId: 15, customer: Sam}}
    output: {orderId: 731, pet: Hazel, total: 70}
  - agent: Hazel is yours, Sam. Your order number is 731.
