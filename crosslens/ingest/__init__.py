"""From images to records: find, decode, embed, tag, write."""
