import matplotlib.pyplot
import matplotlib.backends.backend_agg
figure = matplotlib.figure.Figure()
axes = figure.subplots()
axes.plot([1, 3, 2], label="a"), axes.bar([0], [1]), axes.set_title("b"), axes.legend()
figure.savefig("/dev/null", format="png")
matplotlib.font_manager._get_font.cache_clear()
