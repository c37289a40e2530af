"""What goes into a prompt: working memory and the snapshot, fenced and within a budget."""
