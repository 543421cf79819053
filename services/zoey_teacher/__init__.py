"""The teacher service: it turns files, fed text and a live model's replies into windows."""
