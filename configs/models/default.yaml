# Runs on a laptop's CPU. These are the values that apply where a file leaves a setting out.
parser: en_core_web_sm
text: intfloat/e5-small-v2
joint: google/siglip-base-patch16-224
chunk_tokens: 200
photo_search: auto
precision: auto
# Where these are left out, an existing index keeps its own.
# grounding: null
# windows: true
# photo_text: near
