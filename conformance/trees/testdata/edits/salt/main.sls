include: [text, tables, archives]
