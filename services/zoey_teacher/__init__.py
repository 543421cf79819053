"""The teacher service: it turns files and fed text into windows."""
