"""Pictures of trees and of the latent space."""
