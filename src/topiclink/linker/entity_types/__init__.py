"""The linear model that assigns one of six types to mentions and entities."""
