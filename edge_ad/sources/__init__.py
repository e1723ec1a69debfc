"""Where frames come from: files, folders, videos, cameras and streams."""
