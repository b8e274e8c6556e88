method: image
