description: The default tools and no workspace. A base for other recipes.
