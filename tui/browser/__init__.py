"""The main screen: its panes, its selection and its actions."""
