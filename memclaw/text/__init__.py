"""What any text is made of: its bytes, blocks, speakers, sentences and secrets."""
