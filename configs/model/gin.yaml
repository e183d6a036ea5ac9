name: gin
