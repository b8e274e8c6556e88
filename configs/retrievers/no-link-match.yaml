# A link weighs the same whether or not its sentence matches the question.
link_match: 0
