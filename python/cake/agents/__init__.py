"""What coding agents work with: tools, proposers that drive them, and matched experiments."""
