displayName: Delivery
actions:
  - user: Can you deliver to me?
  - tool: get_location
    output: {city: Porto}
  - agent: Yes, we deliver to Porto within two days.
