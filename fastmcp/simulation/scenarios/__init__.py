"""The built-in scenarios: power, selection and screening."""
