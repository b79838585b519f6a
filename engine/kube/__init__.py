"""The Kubernetes API: credentials, requests, watches and discovery."""
