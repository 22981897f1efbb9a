encryptionsalt: v1:AR8J3xeJt1A=:v1:hhXR+xuW6wwfihWL:xjjK8YIuIqxHCqbt/ijxXgZ2VDz4mA==
config:
  app:token:
    secure: v1:kiHEFvXzfRt6xDRg:l4sBfP4Idj6hOzhNWF6JImwEz745XpKNcA==
  app:round: two
