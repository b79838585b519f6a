"""What every long-running command needs: logs, health checks and a clean end."""
