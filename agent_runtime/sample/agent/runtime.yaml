# The overlay: settings that are the runtime's own, and that a fresh export does not replace.
tools:
  Pets:
    # `agent-runtime serve` and `chat` start the sample's API at this address.
    url: http://127.0.0.1:8081/sample-pet-shop
  FAQ:
    documents: ./faq
