"""Large models, and what reading and searching them costs."""
