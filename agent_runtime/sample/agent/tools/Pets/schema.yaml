openapi: 3.0.3
info: {title: Pet shop, version: "1"}
servers:
  - url: http://127.0.0.1:8081/sample-pet-shop
paths:
  /pets:
    get:
      operationId: searchPets
      summary: List the pets for sale.
      parameters:
        - name: species
          in: query
          schema: {type: string, enum: [dog, cat, bird, rabbit]}
      responses:
        "200": {description: The pets.}
  /pets/{petId}:
    get:
      operationId: getPet
      summary: Get one pet by its id.
      parameters:
        - name: petId
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200": {description: The pet.}
        "404": {description: No such pet is for sale.}
  /orders:
    post:
      operationId: placeOrder
      summary: Buy a pet.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [petId, customer]
              properties:
                petId: {type: integer}
                customer: {type: string, description: The customer's name.}
      responses:
        "201": {description: The order.}
        "409": {description: The pet is no longer for sale.}
