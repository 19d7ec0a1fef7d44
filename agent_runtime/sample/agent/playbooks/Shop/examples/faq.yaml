displayName: A question about the shop
actions:
  - user: How can I pay?
  - tool: FAQ
    input: {query: payment methods}
    output: {answer: You can pay by card or in cash on delivery.}
  - agent: You can pay by card, or in cash on delivery.
