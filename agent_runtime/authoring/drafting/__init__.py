"""A new OpenAPI tool from one sample call: drafted, checked, then saved."""
