# Larger models of the same families, for a GPU.
parser: en_core_web_lg
text: intfloat/e5-large-v2
joint: google/siglip-so400m-patch14-384
