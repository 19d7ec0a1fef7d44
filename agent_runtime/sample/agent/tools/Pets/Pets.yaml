displayName: Pets
description: The shop's pets and orders.
openApiSpec: {}  # The document is schema.yaml, beside this file.
