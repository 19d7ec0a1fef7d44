displayName: get_location
description: Get the customer's city from their device, for delivery.
functionSpec:
  inputSchema: {type: object, properties: {}}
  outputSchema:
    type: object
    properties:
      city: {type: string}
