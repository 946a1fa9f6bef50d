"""From a trained model to what runs in the field."""
