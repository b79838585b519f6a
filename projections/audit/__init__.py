"""Folds that answer auditors' questions: who held what, who waited, and what is wrong."""
