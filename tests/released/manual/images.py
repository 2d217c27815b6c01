import torch
from sklearn.datasets import load_digits
from torch import nn

from fidex_core import Explainer
from fidex_plugins.models.torch import StaircaseLayer

digits = load_digits(n_class=4)
images, labels = digits.images.astype("uint8"), digits.target
x, y = torch.tensor(images[:, None]), torch.tensor(labels)

torch.manual_seed(0)
network = nn.Sequential(
    StaircaseLayer.from_data(x),  # or StaircaseLayer(mean, deviation, n_steps=50)
    nn.Conv2d(1, 4, 3),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(4 * 6 * 6, 4),
)
optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
for _ in range(40):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(x), y).backward()
    optimizer.step()

explainer = Explainer(network, images, labels)
print(explainer.explain(images[0]))

options = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}

from fidex_core.plots import plot_pixel_heatmaps, plot_rule_images

rules = explainer.extract()
plot_rule_images(rules[0], images, examples=3).savefig("rule.png")
plot_pixel_heatmaps(rules).savefig("pixels.png")
