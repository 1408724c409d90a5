"""Rule-based topics from an entity's title, description and categories, without a trained model."""
