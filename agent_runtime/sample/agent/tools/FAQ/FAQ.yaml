displayName: FAQ
description: Answers questions about opening hours, returns, payment and pet care.
dataStoreSpec: {}  # runtime.yaml serves it from the faq folder.
