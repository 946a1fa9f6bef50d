"""The backbones. Each turns images into a map at each stride."""
