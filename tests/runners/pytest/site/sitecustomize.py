print("their sitecustomize")
